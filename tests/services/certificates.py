import subprocess


def make_certificates(folder):
    """An authority ca.crt, and server and client pairs (.crt, .key) that it signed for 127.0.0.1."""
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    for name, more in (("ca", ["-addext", "keyUsage=keyCertSign"]), ("server", signed), ("client", signed)):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt", "-subj", f"/CN={name}", "-days", "2"]
        subprocess.run([*new, *files, *more], cwd=folder, check=True, capture_output=True)
    return folder
