"""The default detector, in which a cycle counts once however many launches it holds."""
