#!/usr/bin/env bash
read -r mode
case $mode in
crash) kill -SEGV $$ ;;
loop) while true; do :; done ;;
hog) exec tail /dev/zero ;;
esac
echo "$mode"
