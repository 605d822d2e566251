# From vulkan-perf.log, a GGML_VK_PERF_LOGGER log. Heaviest first.
wdsl 1

matmul ggml {
  backend = vulkan
  a       = q6_K
  b       = f32
  expect time <= logged within 10% on "Tesla P100-PCIE-16GB"

  case { shape = 4096x1x4096; bias = true; calls = 32000; let logged = 61.7us }
  case { shape = 4096x488x4096; a = q8_0; calls = 64; let logged = 4.306ms }
  case { shape = 4096x488x4096; calls = 32; let logged = 5.21ms }
  case { shape = 128x488x512; batch = 32; a = f16; calls = 32; let logged = 611.2us }
  case { shape = 4096x1x4096; calls = 32; let logged = 60.9us }
}
