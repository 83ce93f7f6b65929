"""Client CPU of axar beside its peers, against a loopback server in another process. Run it with `make bench`."""
