#!/bin/sh
# Step 7: build step 6 with a prebuilt index, and check it. Run this in the tutorial's folder.
# shellcheck disable=SC2046
set -e
plugin=$(pkg-config --variable=plugindir stackmap)/stackmap-llvm-19.so
clang-19 -O2 -fpass-plugin="$plugin" $(pkg-config --cflags stackmap) -c 6-generations.c -o shipped.o
smprep --compact shipped.o
clang-19 shipped.o -Wl,--gc-sections $(pkg-config --libs stackmap) -o shipped
smprep --index shipped
strip shipped
smdump --check shipped
