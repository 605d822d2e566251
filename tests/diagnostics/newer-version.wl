wdsl 2

matmul bench <new syntax>
