#!/bin/sh
# Computes the shipped study, going on from the shipped file, and ships what there is.
# Options such as `--budget 20m` or `--device cuda` go to each `xaibench run`.
set -e
shipped=xaicore/shipped/results.duckdb
work=study/work.duckdb
[ -e $work ] || [ ! -e $shipped ] || cp $shipped $work

xaibench run --results $work --data ucmerced eurosat mstar planted eurosat-rgb --model convnext "$@"
xaibench run --results $work --data ucmerced eurosat mstar planted --model vit --images 21 --costly-images 10 "$@"
xaibench run --results $work --data ucmerced eurosat mstar --model convnext vit --size 224 --images 0 "$@"
xaibench run --results $work --data stl10 --model vgg16 mobilenet --images 0 "$@"
xaibench run --results $work --data planted --model mobilenet resnet18 --images 0 "$@"
xaibench lime --results $work --data planted --model mobilenet --only triangle --segmenters quickshift slic felzenszwalb
xaibench lime --results $work --data stl10 --model vgg16 --only dog

rm -f study/export.duckdb
xaibench export --results $work --out study/export.duckdb --no-images --small
mv study/export.duckdb $shipped
