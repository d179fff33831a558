"""The FUSE front end. It translates between the kernel and the tree; only this package imports pyfuse3."""
