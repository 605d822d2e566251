matmul bench {
  shape = 256x8x256
  backend = vulkan(device = "H100)
}
