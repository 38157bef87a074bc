"""The functions behind ``snellen.__all__``. Import them from ``snellen`` itself."""
