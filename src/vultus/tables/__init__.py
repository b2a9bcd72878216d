"""CSV, XLSX and Parquet in and out: manifests and scores."""
