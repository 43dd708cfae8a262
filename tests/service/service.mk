# The package and its service under real systemd, in a guest. Too long for CI.
.PHONY: test-systemd
test-systemd: all guest
	$(PYTEST) -m slow tests/service/test_systemd.py
