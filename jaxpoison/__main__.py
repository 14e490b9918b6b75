from jaxpoison.cli import main

main()
