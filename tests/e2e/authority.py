"""A throwaway certificate authority."""
import datetime
import ipaddress
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
DAY = datetime.timedelta(days=1)


def subject(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


class Authority:
    """Its certificate is in `file`. Everyone can read what it writes."""

    def __init__(self, parent):
        self.directory = Path(tempfile.mkdtemp(prefix="authority-", dir=parent))
        self.directory.chmod(0o755)
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = subject(f"Test {self.directory.name}")
        self.issued = 0
        usage = x509.KeyUsage(
            digital_signature=False, content_commitment=False, key_encipherment=False,
            data_encipherment=False, key_agreement=False, key_cert_sign=True, crl_sign=True,
            encipher_only=False, decipher_only=False)
        self.file = self._write("ca.pem", self._sign(
            self.name, self.key, 7, [(x509.BasicConstraints(True, None), True), (usage, True)]))

    def _write(self, name, content):
        (self.directory / name).write_bytes(content)
        return str(self.directory / name)

    def _sign(self, name, key, days, extensions):
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(
            self.name, name, key.public_key(), x509.random_serial_number(),
        ).not_valid_before(now - 7 * DAY).not_valid_after(now + days * DAY)
        for extension, critical in [
            *extensions,
            (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False),
        ]:
            builder = builder.add_extension(extension, critical)
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def issue(self, names, expired=False):
        """The paths of a certificate for these names and addresses, and of its key."""
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = self._sign(subject("Test server"), key, -1 if expired else 7, [
            (x509.SubjectAlternativeName([alternative_name(name) for name in names]), False),
            (x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), False)])
        self.issued += 1
        return self._write(f"{self.issued}.pem", certificate), self._write(
            f"{self.issued}.key",
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
