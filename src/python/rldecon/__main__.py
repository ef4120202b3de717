from _rldecon_launcher.command import main

main()
