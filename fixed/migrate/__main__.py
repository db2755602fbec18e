import sys

try:
    from .cli import main
except Exception as error:  # a traceback would exit 1, which is a verdict
    print(f"error: {error}. Run: pip install -r requirements.txt", file=sys.stderr)
    sys.exit(2)
sys.exit(main())
