"""The API's definitions, and the script that generates code from them."""
