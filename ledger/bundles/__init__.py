"""One finding for a maintainer, and the maintainer's answer."""
