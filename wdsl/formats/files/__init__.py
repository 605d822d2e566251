"""The headers of tensor files, one module a kind of file. They read little and trust nothing."""
