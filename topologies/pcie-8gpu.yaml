# A generic server with 8 L40S on PCIe 4 and no NVLink. The layout and the NICs are assumed.
# Rates are quoted peaks, per direction. Nothing here is fitted to a measurement.
#
# [1] https://github.com/stas00/ml-engineering at 744d01e and 0074473, compute/accelerator/README.md
# [2] https://github.com/NVIDIA/nccl at v2.27.7-1, src/graph/tuning.cc and topo.h: what NCCL
#     assumes for a low-latency ring. A call costs 6.6 us, and a hop 0.6 us over NVLink, 1 us over
#     PCIe and 2.7 us over the network. How a hop divides among its links is assumed.
# [3] https://github.com/stas00/ml-engineering at 744d01e, network/README.md
version: 1
node:
  devices:
    gpu:
      count: 8
      memory_bandwidth: 860 GB/s  # [1]
      memory: 45 GiB  # nvidia-smi shows 46068 MiB
      launch: 6.6 us  # [2]
      flops: {float32: 91.6 TFLOP/s, float16: 362 TFLOP/s, bfloat16: 362 TFLOP/s,
              float8_e4m3: 733 TFLOP/s, float8_e5m2: 733 TFLOP/s, int8: 733 TFLOP/s}  # [1]
  switches:
    pcie: {count: 2}  # four GPUs and a NIC each
    cpu: {count: 2}
  nics:
    nic: {count: 2, rate: 200 Gb/s}
  links:
    - name: pcie  # PCIe 4 x16 [3]
      between: [[gpu, pcie], [nic, pcie], [pcie, cpu]]
      rate: 31 GB/s
      latency: 0.5 us
    - {name: socket, between: [cpu, cpu], rate: 16 GB/s, latency: 0.5 us}  # AMD [2]
fabric: {kind: switch, latency: 1.7 us}  # [2]
