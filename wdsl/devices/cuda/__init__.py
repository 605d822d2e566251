"""Reaches NVIDIA's GPUs through CUDA's driver, for cuBLAS and to number the cards as CUDA does.

    driver.make_current(0)
    with closing(driver.CudaMemory()) as memory:
        [address] = memory.allocate("an example", 1024)

driver   lists the devices, allocates and copies memory, and times with events
"""
