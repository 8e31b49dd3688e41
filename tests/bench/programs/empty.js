// Start-up is measured on this.
