# `make arm64` cross-builds the product and the unit tests into $(BUILD)/arm64.
ARM64_SYSROOT = $(abspath $(BUILD))/arm64-sysroot
ARM64_ROOT = $(ARM64_SYSROOT)/root
ARM64_PKG_CONFIG = PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
    PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig:$(ARM64_ROOT)/usr/share/pkgconfig \
    $(PKG_CONFIG)

.PHONY: arm64
test-programs: arm64

$(ARM64_SYSROOT)/ready: tests/arm64/sysroot scripts/packages/build.txt
	tests/arm64/sysroot $(@D) $$(grep -E '^[a-z].*-dev$$' scripts/packages/build.txt)
	touch $@

# Unoptimised, because the point is to check the source, and this halves the time.
arm64: $(ARM64_SYSROOT)/ready
	$(MAKE) BUILD=$(BUILD)/arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' CFLAGS=-O0 \
	    CLANG='$(CLANG) -idirafter $(ARM64_ROOT)/usr/include/aarch64-linux-gnu' \
	    PKG_CONFIG='$(ARM64_PKG_CONFIG)' $(BUILD)/arm64/stallscope $(BUILD)/arm64/unit-tests
