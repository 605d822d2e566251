# Your own GLSL kernel at two tile sizes, beside wdsl's. Run it with --allow-code; it needs glslang on PATH.
wdsl 1

matmul mine {
  shape    = 250x130x500
  backend  = vulkan(kernel = "vulkan.toml", params(tile = [8, 16]))
  baseline = vulkan(path = scalar)
}
