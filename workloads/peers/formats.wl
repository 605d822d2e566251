# The formats that cpu.wl and gpu.wl leave out: ggml's beside ggml 1.0, and int4 beside our own q4_0.
# WDSL_GGML_LIB must hold a ggml built for this machine, with the backends that are compared.
wdsl 1

let seeded = [iq3_xxs, iq3_s, iq2_xxs, iq2_xs, iq2_s, nvfp4, iq1_s, iq1_m, tq1_0, tq2_0, q1_0, q2_0]

shape = [4096x488x4096, 4096x1x14336]
cache = cold
reps  = until(time = 300ms, min = 3)

matmul cpu {
  a        = seeded
  backend  = cpu
  baseline = ggml
  expect speedup > 1
}

matmul vulkan {
  a        = seeded
  backend  = vulkan
  baseline = ggml(device = vulkan)
  expect speedup > 1 on "H100"
}

# Each int4 format should be within 10% of q4_0.
matmul int4 {
  a       = [q4_0, int4_g32, int4_g128, int4_g128z]
  backend = [cpu, vulkan, opencl, cuda]
}
