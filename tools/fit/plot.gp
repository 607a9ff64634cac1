# After `make fit`, `gnuplot tools/fit/plot.gp` draws docs/accuracy.png.
set terminal pngcairo size 760,700 font "sans,11"
set output "docs/accuracy.png"
set title "Each site predicted from a fit that left it out"
set xlabel "measured time (µs)"
set ylabel "predicted time (µs)"
set logscale xy
set xrange [3:3e6]
set yrange [3:3e6]
set format xy "10^{%T}"
set size square
set grid linecolor "#dddddd"
set key top left Left reverse
plot "build/left-out.tsv" using 1:($3 == 0 ? $2 : NaN) with points pt 7 ps 0.45 lc rgb "#a00072b2" title "in one NVLink domain", \
     "" using 1:($3 == 1 ? $2 : NaN) with points pt 7 ps 0.45 lc rgb "#90d55e00" title "over a network", \
     x lc "black" title "exact", \
     2 * x lc "#777777" dt 2 title "a factor of two", x / 2 lc "#777777" dt 2 notitle
