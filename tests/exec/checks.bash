# For the test scripts that need a machine of their own. A check is a function, named for the fact that it shows.

# mentions FILE PATTERN
mentions() {
    grep -Eq -- "$2" "$1" || {
        echo "expected \"$2\" in:" | cat - "$1" >&2
        return 1
    }
}

# ends_with STATUS COMMAND...: leaves what it printed in $scratch/log.
ends_with() {
    local expected=$1 status=0
    shift
    # shellcheck disable=SC2154 # the caller's
    "$@" >"$scratch/log" 2>&1 || status=$?
    ((status == expected)) || {
        echo "$* ended with $status, not $expected:" | cat - "$scratch/log" >&2
        return 1
    }
}

# near VALUE EXPECTED PERCENT
near() {
    (($2 > 0 && 100 * ($1 > $2 ? $1 - $2 : $2 - $1) <= $3 * $2)) || {
        echo "$1 is not within $3% of $2" >&2
        return 1
    }
}

# sent_by RANK FILE: the bytes a call that `run --traffic` lists.
sent_by() {
    awk -v rank="$1" '$2 == "rank" && $3 == rank && $4 == "sent" { sum += $7 } END { print sum + 0 }' "$2"
}

# run_checks NAME...: each in a shell of its own, which stops at the first command that fails.
run_checks() {
    local check failed=0
    for check in "$@"; do
        set +e
        (
            set -e
            "$check"
        )
        # shellcheck disable=SC2181 # in a condition, the subshell would not stop at a failure
        (($? == 0)) || {
            echo "FAILED: $check"
            failed=$((failed + 1))
        }
        set -e
    done
    echo "$(($# - failed)) passed, $failed failed"
    ((failed == 0))
}
