matmul bench {
  shape = 256x8x256
  case a { backend = gpu }
  case b { backend = avx2 }
  case c { backend = vulkan(int_dot) }
  case d { backend = vulkan(device = H100) }
  case e { backend = vulkan(threads = 4) }
  case f { backend = [cpu(path = avx2), vulkan(path = avx2)] }
  case g { backend = ggml(path = int_dot) }
  case h { backend = ggml(device = 0) }
  case i { backend = python }
  case j { backend = python(call = "mine.py") }
  case k { backend = cpu(tile_m = 64) }
  case l { backend = vulkan(path = scalar, coop = 16x8x16) }
  case m { backend = cpu(threads = 1, threads = 2) }
  case n { baseline = vulkan(path = all) }
  case o { backend = ggml(device = cuda, path = int_dot) }
  case p { backend = ggml(repack = 1) }
  case q { backend = metal }
}
