"""The public Python API, one module for each area. A method loads its command when called, to keep start-up short."""
