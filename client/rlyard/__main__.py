from rlyard.cli import main

main()
