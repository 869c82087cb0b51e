from nnsim.cli import main

main(prog_name="nnsim")
