# Its first run lies. Its second waits to be interrupted, and any later one admits failure.
echo >> starts
case $(wc -l < starts) in
  1) echo '{"outcome": "success"}' ;;
  2) sleep 100 ;;
  *) echo '{"outcome": "failure"}' ;;
esac
