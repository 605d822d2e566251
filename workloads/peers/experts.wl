# Routed experts on our GPU kernels beside ggml's MUL_MAT_ID, cold. Both sides sort the slots and convert b
# on the clock. WDSL_GGML_LIB must hold a ggml with the backends that are compared.
wdsl 1

n      = [1, 32, 512]
cache  = cold
rounds = 1
reps   = until(time = 100ms, min = 15)

matmul cuda {
  backend  = cuda
  baseline = ggml(device = cuda)
  expect speedup >= 1 on "H100"
  expect speedup >= 1.6 on "H100" where n > 1

  case qwen3   { m = 768;  k = 2048; a = q4_K;  experts = 128; used = 8 }
  case gpt-oss { m = 2880; k = 2880; a = mxfp4; experts = 32;  used = 4 }
}

matmul vulkan {
  backend  = vulkan
  baseline = ggml(device = vulkan)
  expect speedup >= 1 on "H100"
  expect speedup >= 3 on "H100" where n > 1

  case qwen3   { m = 768;  k = 2048; a = q4_K;  experts = 128; used = 8 }
  case gpt-oss { m = 2880; k = 2880; a = mxfp4; experts = 32;  used = 4 }
}
