from agebias._cli import main

main()
