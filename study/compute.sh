#!/bin/sh
# Computes the shipped study, going on from the shipped file, and ships what there is.
#   sh study/compute.sh first [OPTIONS]    the small study that ships now
#   sh study/compute.sh full [OPTIONS]     the full one
# Options such as `--budget 20m` or `--device cuda` go to each `xaibench run`.
set -e
extent=$1
shift
shipped=xaicore/shipped/results.duckdb
work=study/work.duckdb
[ -e $work ] || [ ! -e $shipped ] || cp $shipped $work

xaibench run --results $work --data ucmerced eurosat mstar planted eurosat-rgb --model convnext --images 0 "$@"
xaibench run --results $work --data stl10 --model vgg16 mobilenet --images 0 "$@"
xaibench run --results $work --data planted --model mobilenet --images 0 "$@"
xaibench lime --results $work --data planted --model mobilenet --only triangle --segmenters quickshift slic felzenszwalb
xaibench lime --results $work --data stl10 --model vgg16 --only dog

# The dashboard opens on the first study of the last run.
if [ "$extent" = full ]; then
    xaibench run --results $work --data ucmerced eurosat mstar --model convnext vit --size 224 --images 0 "$@"
    xaibench run --results $work --data ucmerced eurosat mstar planted --model vit --images 21 --costly-images 10 "$@"
    xaibench run --results $work --data ucmerced eurosat mstar planted eurosat-rgb --model convnext "$@"
else
    xaibench run --results $work --preset quick --data planted --model resnet18 "$@"
    xaibench run --results $work --data eurosat --model vit --images 0 --seeds 1 "$@"
    # Responsibility has no map for one of EuroSAT's first ten images, and a verdict needs ten.
    xaibench run --results $work --preset quick --data eurosat --model convnext --costly-images 11 "$@"
    xaibench run --results $work --preset quick --data ucmerced eurosat mstar --model convnext "$@"
fi

rm -f study/export.duckdb
xaibench export --results $work --out study/export.duckdb --no-images --small
mv study/export.duckdb $shipped
