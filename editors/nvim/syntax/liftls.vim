" The page of a session.
syntax match liftlsHeading /^\S.*/
syntax match liftlsStanding /\%2l.*/
syntax match liftlsDetail /^      .*/
syntax match liftlsCode /`[^`]*`/
syntax match liftlsSignature /\%4l.*/
highlight default link liftlsHeading Title
highlight default link liftlsStanding Comment
highlight default link liftlsDetail Comment
highlight default link liftlsCode String
highlight default link liftlsSignature Function
