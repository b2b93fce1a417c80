"""A folder of Parquet files, one for each ingest, that never loses or misreads an event."""
