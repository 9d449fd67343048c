from floodprone.cli import main

main()
