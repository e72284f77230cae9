from napari_holotomo.cli.main import main

raise SystemExit(main())
