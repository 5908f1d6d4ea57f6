# Every later release must open this file as it is.
simulate: yes
qps: 3
duration: 40s
seed: 7
x-limits: &limits ["start.p99<9s", "anomalies<5%"]
threshold: *limits
scenario: {kill: 3, succeed: 1}
node-selector:
  pool: kata
allow: container-lost=1%
# Only size has this one.
hold: 2m
