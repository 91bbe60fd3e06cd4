#!/bin/sh
# Stands in for nvidia-smi's --query-gpu and --help-query-gpu, answering from the files that gpus.ts writes.
driver=${ECS_HPC_ROOT:-}/var/lib/nvidia-stand-in
echo "$*" >>"$driver/calls"

if [ -e "$driver/failure" ]; then
  read -r code <"$driver/failure"
  [ "$code" = hang ] && exec sleep 600
  tail -n +2 "$driver/failure"
  exit "$code"
fi

exec awk -F ', ' -v request="$*" '
  NR == 1 {
    for (i = 1; i <= NF; i++) { name = $i; sub(/ \[.*/, "", name); column[name] = i; names[i] = name }
    if (request == "--help-query-gpu") {
      print "List of valid properties to query for the switch \"--query-gpu\":"
      for (i = 1; i <= NF; i++) printf "\n\"%s\"\nWhat it is.\n", names[i]
      exit 0
    }
    if (request !~ /--format=csv/ || !match(request, /--query-gpu=[^ ]+/)) { print "Invalid combination of input arguments."; exit 2 }
    count = split(substr(request, RSTART + 12, RLENGTH - 12), asked, ",")
    for (i = 1; i <= count; i++)
      if (!(asked[i] in column)) { printf "Field \"%s\" is not a valid field to query.\n\n", asked[i]; exit 2 }
    if (request ~ /noheader/) next
  }
  { for (i = 1; i <= count; i++) printf "%s%s", $column[asked[i]], (i < count ? ", " : "\n") }
' "$driver/gpus.csv"
