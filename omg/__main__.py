from omg.cli import main

main()
