# Your own OpenCL C kernel at two tile sizes, beside CLBlast. Run it with --allow-code.
wdsl 1

matmul mine {
  shape    = 250x130x500
  backend  = opencl(kernel = "opencl.toml", params(tile = [8, 16]))
  baseline = clblast
}
