from streamdet.cli.app import main

main()
