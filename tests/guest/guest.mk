# The guest rig: Debian's kernels, the test-only module for each, and the planted workload.

# Set GUEST_CACHE to share the downloaded kernels between checkouts.
GUEST_CACHE ?= $(BUILD)/guest/kernels
GUEST_KERNELS := 6.1 6.12
GUEST_MODULE_SOURCES := $(wildcard tests/guest/module/*.c)
GUEST_WORKLOAD_SOURCES := $(wildcard tests/guest/workload/*.c)

.PHONY: guest lint-guest
test-programs: guest
lint: lint-guest
guest: $(GUEST_KERNELS:%=$(BUILD)/guest/%/pmu_model.ko) \
	$(BUILD)/guest/planted $(BUILD)/guest/planted-twin

.PRECIOUS: $(GUEST_CACHE)/%/vmlinuz
$(GUEST_CACHE)/%/vmlinuz:
	tests/guest/fetch-kernel.sh $* $(@D)

# One translation unit, because parsing the kernel's headers is nearly all of the work. Kbuild must
# not see our flags, and the module needs no BTF.
$(BUILD)/guest/%/pmu_model.ko: $(GUEST_CACHE)/%/vmlinuz $(wildcard tests/guest/module/*)
	@mkdir -p $(@D)
	@ln -sfn $(abspath $(<D)) $(@D)/kernel
	@printf '#include "%s"\n' $(abspath $(GUEST_MODULE_SOURCES)) > $(@D)/pmu_model.c
	@printf 'obj-m := pmu_model.o\nccflags-y := %s\n' \
		'-Werror -Wno-declaration-after-statement' > $(@D)/Kbuild
	env -i PATH="$$PATH" make -s -C $(<D)/headers/ M=$(abspath $(@D)) \
		CONFIG_DEBUG_INFO_BTF_MODULES= modules

# The twin differs only in its build id, so one's addresses are valid in the other.
$(BUILD)/guest/planted: GUEST_BUILD_ID := sha1
$(BUILD)/guest/planted-twin: GUEST_BUILD_ID := 0x$(subst x,7717,xxxxxxxxxx)
$(BUILD)/guest/planted $(BUILD)/guest/planted-twin: $(wildcard tests/guest/workload/*) \
		tests/guest/module/plant.h
	@mkdir -p $(@D)
	gcc -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror -fno-omit-frame-pointer -mno-red-zone \
		-rdynamic -Wl,-z,now,--build-id=$(GUEST_BUILD_ID) -o $@ $(GUEST_WORKLOAD_SOURCES)

GUEST_LINT_OWN = $(GUEST_CACHE)/6.12/headers
GUEST_LINT_COMMON = $(wildcard $(GUEST_CACHE)/6.12/root/usr/src/*-common)
GUEST_LINT_FLAGS = -std=gnu11 -O2 -nostdinc -fshort-wchar -mcmodel=kernel -fno-PIE -mfentry \
	-D__KERNEL__ -DMODULE -DCC_USING_FENTRY '-DKBUILD_MODNAME="pmu_model"' \
	-D__KBUILD_MODNAME=kmod_pmu_model \
	$(addprefix -isystem $(GUEST_LINT_COMMON)/,arch/x86/include include arch/x86/include/uapi \
		include/uapi) \
	$(addprefix -isystem $(GUEST_LINT_OWN)/,arch/x86/include/generated include \
		arch/x86/include/generated/uapi include/generated/uapi) \
	-include linux/kconfig.h -include linux/compiler_types.h

# The kernel fixes the parameters of its callbacks, used or not.
lint-guest: $(GUEST_CACHE)/6.12/vmlinuz
	clang-tidy --quiet --checks=-misc-unused-parameters $(GUEST_MODULE_SOURCES) -- \
		$(GUEST_LINT_FLAGS) -fno-caret-diagnostics
