from mdriver.cli import main

main()
