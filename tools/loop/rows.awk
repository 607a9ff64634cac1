# Turns `run --csv` into rows of: name, the algorithm asked for, the plan, bytes, measured and predicted microseconds.
BEGIN {
    FS = ","
    OFS = "\t"
}

NR == 1 {
    for (i = 1; i <= NF; i++)
        at[$i] = i
    next
}

{
    plan = $at["algo"] " x" $at["channels"] ($at["order"] == "packed" ? ", repacked" : "")
    print name, asked, plan, $at["bytes"], ($at["time_us"] + $at["in_place_us"]) / 2, $at["predicted_us"]
}
