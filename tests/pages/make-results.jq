# Synthetic results whose metrics are functions of the parameters: jq -nc --arg kind KIND -f FILE.
def kib: . * 1024;
def mib: . * 1048576;
def gib: . * 1073741824;

def make_run($command; $hosts): {
  type: "run", format: 1, id: "0123456789abcdef", version: "0.1.0", started: "2026-01-02T03:04:05Z",
  command: $command, hosts: [$hosts[] | {name: ., kernel: "6.1.0", cpus: 64}]};
def make_end: {type: "end", status: "ok"};

def make_point($test; $params; $throughput):
  ($params.size / $throughput * 1e9 * ($params.threads // 1)) as $ns | {
  type: "point", test: $test, params: $params, status: "ok", metric: "bytes_per_s", steady: true,
  bytes: ($throughput * 2 | floor), seconds: 2, bytes_per_s: $throughput, ops_per_s: ($throughput / $params.size),
  interval: [$throughput * 0.98, $throughput * 1.02],
  latency_ns: {min: ($ns / 2), mean: $ns, p50: ($ns * 0.9), p90: ($ns * 1.5), p99: ($ns * 3),
               p999: ($ns * 8), max: ($ns * 20)},
  series: {step_seconds: 0.2,
           ops_per_s: [range(10) | $throughput / $params.size * (1 + (. * 2.1 | sin) / 20)]}};
def mark_unmeasured($status): {type, test, params, status: $status, reason: "synthetic status: \($status)"};
def compute_saturation($size; $threads): ($size * $threads) / ($size * $threads + (1 | mib));

def make_route_results:
  make_run(["iohop", "run", "gds"]; ["n1"]),
  (((128, 256, 512 | kib), (1, 4, 16, 64, 128 | mib)) as $size | (1, 4, 16, 32) as $threads
   | (["cufile", "direct", 6], ["posix", "direct", 4], ["posix", "cold", 2]) as [$api, $cache, $peak]
   | make_point("io"; {op: "read", api: $api, cache: $cache, size: $size, threads: $threads};
           ($peak | gib) * compute_saturation($size; $threads))
   | .ceiling = (7.34 | gib)
   | if $size == (128 | mib) and $threads == 32 and $peak > 2
     then mark_unmeasured(if $peak == 6 then "failed" else "skipped" end)
     elif $size == (1 | mib) and $peak == 2 then .steady = false else . end),
  make_end;

def make_large_sweep_results:
  make_run(["iohop", "io", "/scratch"]; ["n1"]),
  (("write", "read") as $op | (["posix", 2], ["uring", 4], ["aio", 3]) as [$api, $peak]
   | (range(18) | pow(2; .) * 512) as $size | (1, 2, 4, 8) as $threads
   | (range(7) | pow(2; .)) as $depth
   | make_point("io"; {op: $op, api: $api, size: $size, threads: $threads, depth: $depth};
           ($peak | gib) * compute_saturation($size; $threads * $depth))),
  make_end;

def make_link($from; $to; $throughput):
  make_point("net"; {transport: "verbs", mode: "bistream", size: (1 | mib), pair: "\($from):\($to)"}; $throughput)
  + {ends: [$from, $to | {rank: ., host: "n\(. + 1)"}], ceiling: 25e9};

def make_links($count):
  range($count) as $from | range($from + 1; $count) as $to
  | make_link($from; $to; if $from == 2 or $to == 2 then 6e9 else 23e9 + 1e7 * $to end)
  | if [$from, $to] == [4, 6] then mark_unmeasured("failed") + {ends} else . end;

def assign_step($hop; $step): . + {hop: $hop, step: $step, on_path: true};

def make_check_results:
  make_run(["iohop", "check", "/scratch"]; [range(8) | "n\(. + 1)"]),
  ((["write", 2], ["read", 3]) as [$op, $throughput] | make_point("io"; {op: $op, size: (1 | mib)}; $throughput | gib)
   | assign_step("storage"; "streaming \($op)") + {path: "/scratch", ceiling: (7.34 | gib)}),
  (make_point("copy"; {size: (64 | mib)}; 40 | gib) | assign_step("memory"; "copy, a node's cores")),
  (make_links(8) | assign_step("net"; "bandwidth")),
  {type: "absent", hop: "gpu", reason: "no GPU was found"},
  {type: "verdict", level: "ok", hop: "storage", bottleneck: true,
   text: "The bottleneck is storage /scratch: streaming write at 2.00 GiB/s."},
  {type: "verdict", level: "fail", hop: "net", hosts: ["n3"], text: "n3: network at 26% of its peers."},
  make_end;

def make_peer_copy_results:
  make_run(["iohop", "copy", "--direction", "peer"]; ["n1"]),
  (range(4) as $gpu | range(4) as $peer | select($gpu != $peer)
   | make_point("copy"; {direction: "peer", size: (64 | mib), gpu: $gpu, peer: $peer};
           if ($gpu < 2) == ($peer < 2) then 90 else 22 end | gib)),
  make_end;

def make_untrusted_text_results:
  "</script><img src=x onerror=alert(1)> \"'&amp; \n\u001b[31m {a|b} \uffff \ud83d\ude00" as $text
  | make_run(["iohop", "io", $text]; [$text]),
  ((1, 2) as $n | make_point("io"; {nic: "=\($n)\($text)", size: 4096}; $n | mib) + {path: $text, notes: [$text]}),
  {type: "verdict", level: "warn", text: $text},
  make_end;

if $kind == "one" then
  make_run(["iohop", "io", "."]; ["n1"]), make_point("io"; {op: "read", size: (1 | mib)}; 100 | mib), make_end
elif $kind == "routes" then make_route_results
elif $kind == "thousands" then make_large_sweep_results
elif $kind == "pairs" then make_run(["iohop", "net"]; [range(100) | "n\(. + 1)"]), make_links(100), make_end
elif $kind == "check" then make_check_results
elif $kind == "peers" then make_peer_copy_results
else make_untrusted_text_results end
