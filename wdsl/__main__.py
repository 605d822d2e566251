from wdsl.cli import main

main()
