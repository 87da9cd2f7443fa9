"""What `cmax check` tests of a cell and of a live driver."""
