"""Background work, held by leases so that any process can carry it on."""
