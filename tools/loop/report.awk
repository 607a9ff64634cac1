# Prints the rows that tools/loop/run gathered, and fails if they miss the targets.
BEGIN {
    FS = "\t"
    printf "%-18s %-26s %5s %13s %14s %7s\n", "network", "plan", "MiB", "measured (s)", "predicted (s)", "error"
}

{
    error = 100 * (($5 > $6 ? $5 / $6 : $6 / $5) - 1)
    for (i = ++rows; i > 1 && errors[i - 1] > error; i--)
        errors[i] = errors[i - 1]
    errors[i] = error
    printf "%-18s %-26s %5d %13.3f %14.3f %6.1f%%\n", $1, ($2 == "best" ? "pick: " : "") $3, $4 / 2 ^ 20,
        $5 / 1e6, $6 / 1e6, error
    if (!(($1, $4) in fastest) || $5 < fastest[$1, $4])
        fastest[$1, $4] = $5
    if ($2 == "best")
        picked[$1, $4] = $5
}

END {
    for (key in picked)
        if (100 * (picked[key] / fastest[key] - 1) > loss)
            loss = 100 * (picked[key] / fastest[key] - 1)
    median = (errors[int((rows + 1) / 2)] + errors[int(rows / 2) + 1]) / 2
    printf "\nmedian error %.1f%% (target 5%%), worst %.1f%% (15%%)\n", median, errors[rows]
    if (length(picked) > 0)
        printf "the pick is at most %.1f%% slower than the fastest plan (5%%)\n", loss
    exit !(rows > 0 && median < 5 && errors[rows] < 15 && loss <= 5)
}
