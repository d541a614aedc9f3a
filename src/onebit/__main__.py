from onebit.cli.app import main

main()
