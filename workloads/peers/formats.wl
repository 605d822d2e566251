# Our Vulkan kernels beside ggml's, in every format of ggml's at a prefill shape. gpu.wl has their decode.
wdsl 1

backend  = vulkan
baseline = ggml(device = vulkan)
rounds   = 1
reps     = until(time = 100ms, min = 15)

# ggml has only the host's clock, and polls for the end in steps of about 30 us. So many calls share
# each launch and wait.
inner = 100

matmul prefill {
  shape = 4096x488x4096
  expect speedup >= 2 on "H100"

  case scaled   { a = [q4_0, q4_1, q5_0, q5_1, q8_0, q1_0, q2_0, tq1_0, tq2_0] }
  case k-quants { a = [q2_K, q3_K, q4_K, q5_K, q6_K] }
  case tables   { a = [iq4_nl, iq4_xs, mxfp4, nvfp4] }
  case grids    { a = [iq3_xxs, iq3_s, iq2_xxs, iq2_xs, iq2_s, iq1_s, iq1_m] }
}
