# Our Vulkan kernels beside ggml's, accumulating in f32 and with the conversion of activations included.
# formats.wl has every format at a prefill shape, and opencl.wl the dense types.
wdsl 1

backend  = vulkan
baseline = ggml(device = vulkan)
rounds   = 1
reps     = until(time = 100ms, min = 15)

# ggml has only the host's clock, and polls for the end in steps of about 30 us. So many calls share
# each launch and wait.
inner = 100

matmul decode {
  shape = 4096x1x14336
  a     = [q4_0, q8_0, q2_K, q4_K, q6_K, iq4_xs, mxfp4, iq3_s, iq2_xxs, iq1_s]
  cache = cold
  expect speedup >= 1 on "H100"
  expect bandwidth >= 0.75 * 3.1 TB/s on "H100" where a == q8_0
  expect bandwidth >= 0.55 * 3.1 TB/s on "H100" where a in [q4_K, q6_K]
}

matmul small-batch {
  shape = 4096 x [8, 32] x 14336
  a     = [q4_K, q8_0]
  cache = cold
  expect speedup >= 2 on "H100" where a == q4_K
  expect time <= 17us on "H100" where a == q4_K and n == 8
}

# The paths for GPUs without cooperative matrices.
matmul paths {
  let route = [int_dot, scalar]

  shape    = 4096x488x4096
  a        = [q8_0, q6_K]
  backend  = vulkan(path = route)
  baseline = ggml(device = vulkan, path = route)
  expect speedup >= 2 on "H100" where route == int_dot
  expect speedup >= 1.2 on "H100" where route == scalar
}

# Layers of Llama 3.1 8B. Geometric mean: 1.4.
matmul llama {
  a = q4_K
  n = [1, 32, 512]
  expect speedup >= 0.95 on "H100"

  case attn_k_v    { m = 1024;  k = 4096 }
  case ffn_gate_up { m = 14336; k = 4096 }
}

matmul untuned {
  shape = [5120x300x13824, 1536x77x8960]
  a     = [q8_0, q4_K]
  expect speedup > 1 on "H100"
}
