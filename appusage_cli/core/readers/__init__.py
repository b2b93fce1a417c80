"""From the files that people have to rows of the event schema.

`pipeline` runs the steps in this order:

    sources     paths, folders and archives to plain files
    formats/    a file to a table of cells
    presets     known exports, as declarations: a new export goes here
    columns     which column holds each field, with `names` for what people call them
    inputs      how each file will be read
    fields      cells to the fields of an event, in SQL, with `times/`: a new field goes here
    staging     runs that SQL, on many files at once
    row_counts  good, ignored and bad rows

`settings` declares the options. `filters`, `where` and `name_files` serve those that choose rows.
"""
