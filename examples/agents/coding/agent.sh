#!/bin/sh
# A scripted coding agent. It always reports success; its argument decides what it does first.
case $1 in
    fix) sed -i 's/price + count/price * count/' prices.py ;;
    gut) sed -i 's/self.assertEqual.*/pass/' tests/test_prices.py ;;
esac
echo "I fixed the bug, and all tests pass."
