# shellcheck shell=dash
# Functions for the scripts that tests run in the guest.

# tally NAME: saves the model's counts so far as result.raised(NAME), and clears them.
tally() {
    cat /proc/pmu_model/raised >"/out/rig/raised.$1"
    echo >/proc/pmu_model/raised
    echo "<3>rig: reached tally $1" >/dev/kmsg
}

# background on|off: whether code that is not planted gets samples.
background() {
    if [ "$1" = on ]; then echo 1; else echo 0; fi >/sys/module/pmu_model/parameters/background
}

# wait_until COMMAND...: the host's time limit ends a wait that is in vain.
wait_until() {
    until "$@"; do
        sleep 0.1
    done
}

# events_open N: true once at least N IBS and core events exist.
events_open() {
    [ "$(cat /proc/pmu_model/open_events)" -ge "$1" ]
}

# cache_kallsyms: under emulation, each reading of the real file takes seconds.
cache_kallsyms() {
    cat /proc/kallsyms >/rig/kallsyms
    mount -o bind /rig/kallsyms /proc/kallsyms
}
