"""What the readers of Word, HTML, mail, workbooks and slides share."""
